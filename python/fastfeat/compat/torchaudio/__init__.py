"""torchaudio's features, resampling, convolution and loading. Only `transforms` imports it."""
