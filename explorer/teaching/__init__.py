"""For a class: a copy of the course for each student, and the course as static pages.

handout    the copy, with all that its lessons link to
export     a folder of notebooks as a site
running    running one notebook, with a saved page in place of each widget
pages      the site's HTML
"""
