deskd.conf(5)

# NAME

deskd.conf - settings of deskd
