"""What a user wants to be told: events as data, and a look at jobs and their output."""
