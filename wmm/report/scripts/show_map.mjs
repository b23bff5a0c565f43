// Put the chosen map's rows, marks and background on the plot. Only its rows stay selected.
export default (parts, cause) => {
  const {maps, which, ground, legend, source, image, marks, axes, ranges, slider, levels} = parts
  const map = maps[which.value]
  const [[left, right], [bottom, top]] = map.box
  const background = map.backgrounds[ground.value]
  const frame = {x: [left], y: [bottom], dw: [right - left], dh: [top - bottom]}
  image.data = background
    ? {image: [background.image], ...frame}
    : {image: [], x: [], y: [], dw: [], dh: []}
  legend.text = background?.legend ?? ""
  ground.disabled = map.backgrounds.length == 0
  marks.data = levels[slider?.value]?.marks[which.value] ?? map.marks
  // The paths are those of the model's own clusters.
  const none = Object.fromEntries(Object.keys(parts.paths.data).map((key) => [key, []]))
  parts.paths.data = (slider?.value == parts.own && map.paths) || none
  if (cause === ground || cause === slider) return

  const spread = (values) => {
    const all = new Float64Array(source.get_length()).fill(NaN)
    map.rows.forEach((row, at) => (all[row] = values[at]))
    return all
  }
  source.data = {...source.data, x: spread(map.x), y: spread(map.y), share: spread(map.shares)}
  source.selected.indices = source.selected.indices.filter((row) => !isNaN(source.data.x[row]))
  map.box.forEach(([start, end], axis) => {
    ranges[axis].setv({start, end, reset_start: start, reset_end: end})
    axes[axis].axis_label = map.axes[axis]
  })
}
