// List the selected rows, or else those on the map, and draw lines for the first in a random order.
export default ({source, cells, listed, lines, count, order, most}) => {
  const selected = new Set(source.selected.indices)
  const isListed = (row) => (selected.size ? selected.has(row) : !isNaN(source.data.x[row]))
  const rows = Array.from(order).filter(isListed)
  // Rows are drawn in order, and the selected ones last. A hover names the one on top.
  source.data.depth = Int32Array.from(order, (_, row) => row + order.length * selected.has(row))
  cells.selected.indices = []
  cells.data = source.data
  listed.indices = rows
  lines.indices = rows.slice(0, most)
  const size = `${rows.length.toLocaleString("en")} row${rows.length == 1 ? "" : "s"}`
  const sample = most < rows.length ? ` The plot below shows a sample of ${most}.` : ""
  count.text = `${size} ${selected.size ? "selected" : "on this map"}.${sample}`
}
