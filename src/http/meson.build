# libmicrohttpd, and nothing of deskd.
