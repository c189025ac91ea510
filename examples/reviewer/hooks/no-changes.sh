#!/bin/sh
echo '{"action":"block","reason":"A reviewer reports and does not change things. Use changes and read."}'
