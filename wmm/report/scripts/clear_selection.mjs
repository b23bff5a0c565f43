export default ({source}) => {
  source.selected.indices = []
}
