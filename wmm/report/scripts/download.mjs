// Save the listed rows. Python wrote their records, which are safe to open in a spreadsheet.
export default ({listed, header, records, source, slider, own, fields, decimal}) => {
  // The records are for the model's own level, so another level adds its two columns.
  const added = slider && slider.value != own ? ["cluster", "probability"] : []
  const extended = (line, cell) =>
    [line.slice(0, -1), ...added.map(cell)].join(decimal == "," ? ";" : ",") + "\n"
  const cellOf = (row) => (name) => String(source.data[fields[name]][row]).replace(".", decimal)
  const rows = [...listed.indices].sort((one, other) => one - other)
  const lines = [
    extended(header, (name) => `${name}_at_${slider.value}`),
    ...rows.map((row) => extended(records[row], cellOf(row))),
  ]
  const link = document.createElement("a")
  link.href = URL.createObjectURL(new Blob(lines, {type: "text/csv;charset=utf-8"}))
  link.download = "rows.csv"
  link.click()
  // Some browsers have not begun to read it when the click returns.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
