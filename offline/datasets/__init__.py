"""Labelled crops to train and test on."""
