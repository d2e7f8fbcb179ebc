"""What people read: the terminal, the tables, the plots and the page."""
