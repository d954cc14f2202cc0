from . import properties
register=properties.register
