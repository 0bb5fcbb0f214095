"""Linguistic segmentation: suffix splitting and compound splitting."""
