"""What every part uses: errors, option declarations, config files, text files and safe writes."""
