// Keep the selection if a drag drew round nothing, or was too short to be meant.
const SLIP = 10 // pixels
let before = []

export default ({source}, {event_name, geometry}) => {
  if (event_name == "panstart") before = source.selected.indices
  if (event_name != "selectiongeometry") return
  const isSlip = [geometry.sx, geometry.sy].every((at) => Math.max(...at) - Math.min(...at) < SLIP)
  if (isSlip || !source.selected.indices.length) source.selected.indices = before
}
