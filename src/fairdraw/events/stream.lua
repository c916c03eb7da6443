-- Adds events to the stream, all or none.
-- KEYS: the stream, and the name of its life. ARGV: its greatest length, a new name, then id, type and
-- payload of each event. Returns 1 if they were added, and the life.
local stream, length_max = KEYS[1], tonumber(ARGV[1])

-- A life ends whenever entries may have been lost: with the stream's key, or with the server's process.
if redis.call('EXISTS', stream) == 0 then
  redis.call('XADD', stream, 'MAXLEN', 0, '*', 'id', '')
  redis.call('DEL', KEYS[2])
end
local life = redis.call('GET', KEYS[2])
if not life then
  life = ARGV[2]
  redis.call('SET', KEYS[2], life)
end
local server = redis.pcall('INFO', 'server')
life = life .. (type(server) == 'string' and string.match(server, 'run_id:(%x%x%x%x%x%x%x%x)') or '')

local excess = redis.call('XLEN', stream) + (#ARGV - 2) / 3 - length_max
local oldest = excess > 0 and redis.call('XRANGE', stream, '-', '+', 'COUNT', excess) or {}
if #oldest > 0 then
  local cut = oldest[#oldest][1]
  for _, fields in ipairs(redis.call('XINFO', 'GROUPS', stream)) do
    local group = {}
    for at = 1, #fields, 2 do group[fields[at]] = fields[at + 1] end
    if #redis.call('XRANGE', stream, '(' .. group['last-delivered-id'], cut, 'COUNT', 1) > 0
      or #redis.call('XPENDING', stream, group['name'], '-', cut, 1) > 0 then
      return {0, life}
    end
  end
end
for at = 3, #ARGV, 3 do
  redis.call('XADD', stream, 'MAXLEN', length_max, '*', 'id', ARGV[at], 'type', ARGV[at + 1], 'payload', ARGV[at + 2])
end
return {1, life}
