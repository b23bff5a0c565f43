// Draw the chosen column of the chosen curve's rows against their positions, with its band.
export default (parts) => {
  const {curves, steps, which, shown, names, source, position, fields, rows, path, glyphs} = parts
  const curve = curves[which.value]
  const cells = (field) => Float64Array.from(curve.rows, (row) => source.data[field][row])
  rows.data = {x: cells(position), y: cells(fields[shown.value])}
  path.data = {x: steps, ...curve.columns[shown.value]}
  for (const glyph of glyphs) glyph.fill_color = curve.colour
  parts.axis.axis_label = names[shown.value]
}
