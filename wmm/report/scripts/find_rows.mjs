// Select the rows that have the typed ID: whole cells first, and failing that any that contain it.
export default ({box, status, source, which, identifiers, names, missing}) => {
  const wanted = box.value.trim().toLowerCase()
  const search = (fields, matches) =>
    [...Array(source.get_length()).keys()].filter((row) =>
      fields.some((field) => matches(String(source.data[field][row]).toLowerCase())),
    )
  status.text = ""
  if (!wanted) return
  const rows = [
    ...[...identifiers, names].map((field) => search([field], (cell) => cell == wanted)),
    search([...identifiers, names], (cell) => cell.includes(wanted)),
  ].find((found) => found.length)
  if (!rows) {
    status.text = missing
    return
  }
  // The first map holds every row.
  if (rows.some((row) => isNaN(source.data.x[row]))) which.value = "0"
  source.selected.indices = rows
}
