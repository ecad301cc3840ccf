# Scripts whose stacks are known. The cases are the same in each language.
ROUND = 40_000
LONG_ROUND = 3 * ROUND
$stdout.sync = true

def heavy
  i = 0
  i += 1 while i * i % 7 >= 0 && i < LONG_ROUND
end

def light
  i = 0
  i += 1 while i * i % 7 >= 0 && i < ROUND
end

def middle
  heavy
  light
end

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def outermost(seconds = 0.15)
  finish = now + seconds
  middle while now < finish
end

def descend(depth) = depth > 1 ? descend(depth - 1) : outermost

def wait_for_input
  puts "ready"
  $stdin.read(1)
end

def called_back = outermost

def report
  puts caller_locations(1).reverse.map(&:lineno).join(" ")
end

def long_function(is_busy)
  i = 0
  # FILLER
  report || (is_busy ? outermost : wait_for_input)
  i
end

class Cart
  def größe = outermost
end

def in_thread = outermost
def in_child = outermost
def in_fiber = outermost

def split
  puts "ready"
  $stdin.gets
  outermost(0.5)
end

def callback
  require "stringio"
  StringIO.new("line").each_line { called_back }
end

def lines
  busy = 2
  while (busy -= 1) >= 0
    long_function(
      busy == 1
    )
  end
end

def short = outermost(0.04)
def deep = descend(200)
def too_deep = descend(1500)
def sleeper = wait_for_input
def methods = Cart.new.größe
def threads = Array.new(2) { Thread.new { in_thread } }.each(&:join)
def forks = Process.wait(fork { in_child })
def blocks = { a: 1 }.each_pair { "a".each_char { outermost } }
def fibers = Fiber.new { in_fiber }.resume

send(ARGV[0])
