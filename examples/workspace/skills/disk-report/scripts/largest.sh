#!/bin/sh
# Prints the ten largest folders directly in a folder, in KiB. Usage: largest.sh FOLDER
du -kx -d 1 "$1" | sort -rn | head -n 10
