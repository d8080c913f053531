device: auto
devices: 2
