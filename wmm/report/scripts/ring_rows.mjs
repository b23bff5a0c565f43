// Ring the rows that were clicked in the table, or else a few selected ones, and bring them into view.
export default ({source, cells, rings, ranges, most}) => {
  const [clicked, selected] = [cells, source].map((one) => [...one.selected.indices])
  const rows = clicked.length || selected.length > most ? clicked : selected
  const [x, y] = ["x", "y"].map((axis) => rows.map((row) => source.data[axis][row]))
  rings.data = {x, y}
  ranges.forEach((range, axis) => {
    const places = [x, y][axis].filter((place) => place < range.start || place > range.end)
    if (!places.length) return
    const [low, high] = [Math.min(range.start, ...places), Math.max(range.end, ...places)]
    range.setv({start: low - (high - low) / 20, end: high + (high - low) / 20})
  })
}
