"""For a class: a copy of the course for each student, and the course as static pages."""
