# docker compose --file deploy/compose.yaml up --build
name: waypost

services:
  waypost:
    build: ..
    command: [serve, --watch]
    ports:
      - "80:8080"
      - "443:8443"
      - "443:8443/udp"
    volumes:
      # The folder, not the file: a mounted file misses the saves of most editors.
      - ./container:/etc/waypost:ro
      - certificates:/var/lib/waypost
      # Large request bodies wait here.
      - /tmp
    restart: unless-stopped
    # Longer than drain_timeout.
    stop_grace_period: 30s
    # Reaps what CGI programs leave behind.
    init: true
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  certificates:
