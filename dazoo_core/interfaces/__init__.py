"""Backbone, Method, Dataset and Metric: what plugins implement."""
