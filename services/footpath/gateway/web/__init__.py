"""What every feature's routes need: errors, paging, downloads and waiting."""
