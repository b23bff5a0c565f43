// List the selected rows, or else those on the map, and draw lines for the first in a random order.
export default ({source, listed, lines, count, order, most}) => {
  const selected = new Set(source.selected.indices)
  const isListed = (row) => (selected.size ? selected.has(row) : !isNaN(source.data.x[row]))
  const rows = Array.from(order).filter(isListed)
  listed.indices = rows
  lines.indices = rows.slice(0, most)
  const size = `${rows.length.toLocaleString("en")} row${rows.length == 1 ? "" : "s"}`
  const sample = most < rows.length ? ` The plot below shows a sample of ${most}.` : ""
  count.text = `${size} ${selected.size ? "selected" : "on this map"}.${sample}`
}
