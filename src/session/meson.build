# What goes on inside one desktop.
