// Draw the path up to the slider's row, no farther back than the start of its sequence.
export default ({slider, source, trail, head, now, starts, length, word, names}) => {
  const row = Math.min(Math.round(slider.value), source.get_length() - 1)
  const sequence = starts.findLastIndex((start) => start <= row)
  const from = (first) => ({
    x: source.data.x.slice(first, row + 1),
    y: source.data.y.slice(first, row + 1),
  })
  trail.data = from(Math.max(starts[sequence], row - length))
  head.data = from(row)
  const which = starts.length > 1 ? `, in sequence ${sequence + 1}` : ""
  now.text = `${word} ${source.data[names][row]}${which}`
}
