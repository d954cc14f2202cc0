"""Finishing, as functions of plain arrays: denoise, dilate, seams."""
