// Move the slider on while the button is down.
let timer

export default ({button, slider, pause}) => {
  clearInterval(timer)
  button.label = button.active ? "Pause" : "Play"
  if (!button.active) return
  if (slider.value >= slider.end) slider.value = slider.start
  timer = setInterval(() => {
    if (slider.value < slider.end) slider.value += 1
    else button.active = false
  }, pause)
}
