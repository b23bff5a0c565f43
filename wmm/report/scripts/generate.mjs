// The two grid points on either side of a coordinate, each with its weight in a linear blend.
function neighbours(value, [low, high], count) {
  if (count == 1) return [[0, 1]]
  const place = ((value - low) / (high - low)) * count - 0.5
  const first = Math.min(Math.max(Math.floor(place), 0), count - 2)
  return [[first, 1 - (place - first)], [first + 1, place - first]]
}

// Interpolate the row at a click. Another map, or a click off this one, clears it.
export default ({maps, columns, which, spot, shown, prompt}, {x, y}) => {
  const {box, generated} = maps[which.value]
  if (!generated || ![x, y].every((value, axis) => value >= box[axis][0] && value <= box[axis][1])) {
    spot.data = {x: [], y: []}
    shown.text = generated ? prompt : "The model generates rows only from its map."
    return
  }
  const {shape: [up, across], low, step, codes} = generated
  const corners = neighbours(y, box[1], up).flatMap(([j, tall]) =>
    neighbours(x, box[0], across).map(([i, wide]) => [j * across + i, tall * wide]),
  )
  const [nearest] = corners.reduce((one, other) => (other[1] > one[1] ? other : one))
  const values = columns.map(({is_category, words}, column) => {
    const at = (point) => low[column] + step[column] * codes[point * columns.length + column]
    if (words) return words[Math.round(at(nearest))]
    const blend = corners.reduce((sum, [point, weight]) => sum + weight * at(point), 0)
    // Three or four digits of the column's range are all that interpolation can vouch for.
    const decimals = step[column] ? -Math.ceil(Math.log10(10 * step[column])) : 15
    const number = is_category ? at(nearest) : blend
    return String(Number(number.toFixed(Math.min(Math.max(decimals, 0), 100))))
  })
  spot.data = {x: [x], y: [y]}
  const lines = columns.map(({name}, column) => `${name}: ${values[column]}`)
  shown.text = ["The row that the model expects at the cross:", ...lines].join("\n")
}
