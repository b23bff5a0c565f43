// Go to the level whose line was clicked.
export default ({slider}, {y}) => {
  slider.value = Math.min(Math.max(Math.round(y), slider.start), slider.end)
}
