#!/bin/sh
# Says how many kilobytes the outputs take.
du -sk out | cut -f1
