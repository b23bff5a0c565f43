// Open the map of the numbered square that was clicked.
export default ({which}, _, {source}) => {
  const [at] = source.inspected.indices
  // Only after the other handlers of this click, which belongs to the map that is open now.
  if (at !== undefined) setTimeout(() => (which.value = source.data.number[at].slice(1)))
}
