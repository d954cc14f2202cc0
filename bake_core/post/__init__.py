"""Finishing: denoise, dilate, seams."""
