// Save the listed rows. Python wrote their records, which are safe to open in a spreadsheet.
export default ({listed, header, records}) => {
  const rows = [...listed.indices].sort((one, other) => one - other)
  const lines = [header, ...rows.map((row) => records[row])]
  const link = document.createElement("a")
  link.href = URL.createObjectURL(new Blob(lines, {type: "text/csv;charset=utf-8"}))
  link.download = "rows.csv"
  link.click()
  // Some browsers have not begun to read it when the click returns.
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
}
