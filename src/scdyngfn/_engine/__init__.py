"""What models and samplers share: data, rewards, parent sets and the run itself. Free of AnnData."""
