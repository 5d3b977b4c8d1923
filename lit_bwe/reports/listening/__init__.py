"""A blind comparison listening test (ITU-T P.800 CCR) as one static page, and its scoring."""
