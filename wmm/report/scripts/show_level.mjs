// Show the slider's level in the tree, in words and in the profiles.
export default ({slider, own, levels, band, lines, discs, words, aside, command, path}) => {
  const count = slider.value
  const level = levels[count]
  band.data = {y: [count]}
  lines.data = {...lines.data, colour: level.colours}
  discs.data = level.discs
  words.text = count == own ? level.words : `${level.words} ${aside}`
  command.text = count == own ? "" : path ? `wmm cut ${path} ${count}` : `model.cut(${count})`
  for (const part of document.querySelectorAll("[data-level]")) {
    part.hidden = part.dataset.level != count
  }
}
