// Give each row the colour and marker of its code under the chosen colouring, and its cluster and
// certainty at the chosen level. A level has the first two colourings, which show those two.
export default ({looks, choice, legend, source, slider, levels, fields, steps}) => {
  const level = levels[slider?.value]
  const look = level?.looks[choice.value] ?? looks[choice.value]
  const decode = (entries) => Array.from(look.codes, (code) => entries[code])
  const answers = level && {
    [fields.cluster]: level.looks[0].codes,
    [fields.probability]: Float64Array.from(level.certainty, (code) => code / steps),
  }
  const drawn = {colour: decode(look.colours), marker: decode(look.markers)}
  source.data = {...source.data, ...answers, ...drawn}
  legend.text = look.legend
}
