"""The dashboard in Chromium. All tests share one browser and one system, each in its own rooms."""
