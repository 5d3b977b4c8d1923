"""Pages made from run, study and evaluation folders: the comparison report and the listening test."""
