"""Trees and graphs as terminal text, SVG, HTML, TikZ, PDF or PNG."""
