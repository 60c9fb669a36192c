name: resight

services:
  resight:
    build: .
    ports:
      # Loopback only: whoever reaches this port can read and erase the gallery.
      - "127.0.0.1:8000:8000"
    volumes:
      - data:/data
    restart: unless-stopped
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
