// Add a click on a leaf's map to the points, and spell the split. Any other cause forgets them.
export default ({which, leaves, picks, advice, command, path, options}, cause) => {
  const isLeaf = leaves.includes(Number(which.value))
  const onMap = (value) => Number(Math.min(Math.max(value, -1), 1).toFixed(2))
  picks.data =
    isLeaf && cause.event_name == "tap"
      ? {x: [...picks.data.x, onMap(cause.x)], y: [...picks.data.y, onMap(cause.y)]}
      : {x: [], y: []}
  const points = picks.data.x.map((x, at) => [x, picks.data.y[at]])
  if (points.length < 2) {
    advice.text = isLeaf
      ? "To split this leaf, click two or more points on its map."
      : "Click a node on the map to open that child."
    command.text = ""
    return
  }
  advice.text = "This gives the leaf a child at each ring:"
  const places = points.map((at) => `--at ${at}`).join(" ")
  command.text = path
    ? `wmm split ${path} --node ${which.value} ${places}${options}`
    : `model.split(${which.value}, [${points.map(([x, y]) => `(${x}, ${y})`).join(", ")}])`
}
