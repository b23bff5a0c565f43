export default ({source, cells, box}) => {
  source.selected.indices = []
  cells.selected.indices = []
  box.value = ""
}
