# Spins 30 frames deep for some seconds, and prints the share of them in which it did not run.
def spin(depth, seconds)
  return spin(depth - 1, seconds) if depth > 0
  last, lost = Process.clock_gettime(Process::CLOCK_MONOTONIC), 0.0
  finish = last + seconds
  while (now = Process.clock_gettime(Process::CLOCK_MONOTONIC)) < finish
    lost += now - last if now - last > 2e-6
    last = now
  end
  lost / seconds
end

puts spin(30, ARGV[0].to_f)
