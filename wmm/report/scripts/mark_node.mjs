// Show in the tree whose map is open.
export default ({which, nodes, here}) => {
  here.data = {x: [nodes.data.x[which.value]], y: [nodes.data.y[which.value]]}
}
