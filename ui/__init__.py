from ..operators.properties import register
