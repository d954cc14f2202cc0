# The manifest's grid of light probes, as a LightmapGIData keeps its own: tetrahedra, and a BSP tree that finds them.
@tool
extends RefCounted

# In spacings. A shell of copies this far out lights what leaves the grid like the nearest probes.
const SHELL := 1000.0

var _grid: Dictionary
var _steps: Array[PackedFloat64Array] = []  # along each axis, the coordinates of the probes and of the shell
var _tetrahedra := PackedInt32Array()
var _bsp := PackedInt32Array()  # for each node a plane's four floats, then the child over it and the one under


func _init(grid: Dictionary) -> void:
	_grid = grid
	for axis in 3:
		var steps := PackedFloat64Array()
		for step in [-SHELL] + range(int(grid.counts[axis])) + [grid.counts[axis] + SHELL]:
			steps.append(grid.origin[axis] + step * grid.spacing)
		_steps.append(steps)


func data() -> Dictionary:
	var points := PackedVector3Array()
	var harmonics := PackedColorArray()
	var counts := Vector3i(_grid.counts[0], _grid.counts[1], _grid.counts[2])
	for z in counts.z + 2:
		for y in counts.y + 2:
			for x in counts.x + 2:
				points.append(_place(Vector3i(x, y, z)))
				var probe := Vector3i(x - 1, y - 1, z - 1).clamp(Vector3i.ZERO, counts - Vector3i.ONE)
				var values: Array = _grid.coefficients[(probe.z * counts.y + probe.y) * counts.x + probe.x]
				for term in range(0, 27, 3):
					harmonics.append(Color(values[term] / PI, values[term + 1] / PI, values[term + 2] / PI))
	_split_cells(Vector3i.ZERO, counts + Vector3i.ONE)
	return {
		"bounds": AABB(points[0], points[-1] - points[0]),
		"points": points,
		"sh": harmonics,
		"tetrahedra": _tetrahedra,
		"bsp": _bsp,
		"interior": true,
		"baked_exposure": 1.0,
	}


func _place(corner: Vector3i) -> Vector3:
	return Vector3(_steps[0][corner.x], _steps[1][corner.y], _steps[2][corner.z])


# A node's number is lower than its children's.
func _add_node(normal: Vector3, through: Vector3) -> int:
	var plane := PackedFloat32Array([normal.x, normal.y, normal.z, normal.dot(through), 0, 0])
	_bsp.append_array(plane.to_byte_array().to_int32_array())
	@warning_ignore("integer_division")
	return _bsp.size() / 6 - 1


func _with_children(node: int, over: int, under: int) -> int:
	_bsp[6 * node + 4] = over
	_bsp[6 * node + 5] = under
	return node


func _split_cells(low: Vector3i, high: Vector3i) -> int:
	var axis := (high - low).max_axis_index()
	if high[axis] - low[axis] == 1:
		return _split_cell(low, [0], 0)
	var upper_low := low
	var lower_high := high
	upper_low[axis] = (low[axis] + high[axis]) >> 1
	lower_high[axis] = upper_low[axis]
	var node := _add_node(Basis.IDENTITY[axis], _place(upper_low))
	return _with_children(node, _split_cells(upper_low, high), _split_cells(low, lower_high))


# A cell has a tetrahedron for each order of a point's three coordinates in it, so its tree is an insertion sort:
# `order` has the axes that are sorted so far, and the next one belongs at `slot` or later.
func _split_cell(low: Vector3i, order: Array, slot: int) -> int:
	if order.size() == 3:
		return _add_tetrahedron(low, order)
	var axis := order.size()
	var inserted := order.slice(0, slot) + [axis] + order.slice(slot)
	if slot == order.size():
		return _split_cell(low, inserted, 0)
	var size := _place(low + Vector3i.ONE) - _place(low)
	var node := _add_node(((Basis.IDENTITY[axis] - Basis.IDENTITY[order[slot]]) / size).normalized(), _place(low))
	return _with_children(node, _split_cell(low, inserted, 0), _split_cell(low, order, slot + 1))


# Returns its leaf.
func _add_tetrahedron(corner: Vector3i, order: Array) -> int:
	for step in 4:
		_tetrahedra.append((corner.z * _steps[1].size() + corner.y) * _steps[0].size() + corner.x)
		if step < 3:
			corner[order[step]] += 1
	return -(_tetrahedra.size() >> 2)
