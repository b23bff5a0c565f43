export default ({which, parents}) => {
  which.value = String(Math.max(parents[which.value], 0))
}
