"""`acclimate label`: a page in the browser, and the model that learns behind it."""

from adapt.workspace import layout

FOLDER = layout.STATE / "workbench"
