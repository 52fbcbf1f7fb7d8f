"""A GMM-HMM model as data: topology, tree, transitions, mixtures and transforms."""
