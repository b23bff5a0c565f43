// Give each row the colour and marker of its code under the chosen colouring.
export default ({looks, choice, legend, source}) => {
  const look = looks[choice.value]
  const decode = (entries) => Array.from(look.codes, (code) => entries[code])
  source.data = {...source.data, colour: decode(look.colours), marker: decode(look.markers)}
  legend.text = look.legend
}
