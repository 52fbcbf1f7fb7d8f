"""Cuts long recordings into checked sentences, for training ASR or TTS."""
