"""All that touches Blender data. Only the operators, the API and the properties are at this level."""
