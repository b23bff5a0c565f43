// Bokeh hits a marker anywhere in its square, whose corners show the row beneath.
export default ({radius}, _, {vars: {sx, sy, snap_sx, snap_sy}}) =>
  Math.hypot(sx - snap_sx, sy - snap_sy) <= radius
